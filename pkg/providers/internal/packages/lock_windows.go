package packages

// isLocked is for dpkg's locks, and Windows has no dpkg.
func isLocked(string) bool { return false }

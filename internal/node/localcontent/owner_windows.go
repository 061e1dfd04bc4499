package localcontent

import "io/fs"

// Owner returns zeros: Windows does not number the owners of files.
func Owner(fs.FileInfo) (uid, gid int) { return 0, 0 }

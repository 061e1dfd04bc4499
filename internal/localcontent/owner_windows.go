package localcontent

import "io/fs"

// Windows does not number the owners of files.
func owner(fs.FileInfo) (uid, gid int) { return 0, 0 }

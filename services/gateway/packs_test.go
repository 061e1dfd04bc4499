package gateway

import (
	"crypto/md5"
	"fmt"
	"testing"
)

// The bucket stores so many small files in packs, and not each under its own digest.
func TestSmallFilesAreServedFromTheirPacks(t *testing.T) {
	files := map[string]string{"manifests/site.pp": `file { '/tree': source => 'puppet:///modules/m/tree', recurse => true }`}
	for i := range 50 {
		files[fmt.Sprint("modules/m/files/tree/", i)] = fmt.Sprintf("file %d.", i)
		files[fmt.Sprintf("modules/m/lib/facter/f%d.rb", i)] = fmt.Sprintf("# plugin %d.", i)
	}
	s := startSite(t, files)
	for _, name := range []string{"web", "db"} {
		c := s.enrol(name)
		c.search("plugins?recurse=true")
		c.get(200, "# plugin 7.", "file_content/plugins/facter/f7.rb")
		c.catalog(200, "/tree", "{}")
		c.get(200, "file 7.", "file_content/modules/m/tree/7")
		c.get(200, fmt.Sprintf("{md5}%x", md5.Sum([]byte("file 8."))), "file_metadata/modules/m/tree/8?checksum_type=md5")
	}
}

package api

import (
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// PackPart is where a small module file lies within a pack: the contents of several such files, stored as one. Storing
// costs several synced writes whatever the size, so a tree of thousands of files is stored in packs.
type PackPart struct {
	// Pack is the SHA-256 of the pack.
	Pack         string
	Offset, Size int
}

// Ticket returns the file's ticket, given the node's ticket for the pack. A node may use the file's ticket like any other
// ticket, or read the whole pack. So a pack holds only files that are all given to the same nodes.
func (p PackPart) Ticket(ofPack string) string {
	return fmt.Sprintf("%s %s %d %d", ofPack, p.Pack, p.Offset, p.Size)
}

// Cut returns the file's content, given the content of its pack.
func (p PackPart) Cut(pack []byte) ([]byte, error) {
	if p.Offset < 0 || p.Size < 0 || p.Size > len(pack)-p.Offset {
		return nil, rpc.Refuse("the ticket names a place outside its pack")
	}
	return pack[p.Offset:][:p.Size], nil
}

// ParsePackTicket undoes [PackPart.Ticket]. isPacked is false for any other ticket.
func ParsePackTicket(ticket string) (part PackPart, ofPack string, isPacked bool) {
	if !strings.Contains(ticket, " ") {
		return PackPart{}, "", false
	}
	_, err := fmt.Sscanf(ticket, "%s %s %d %d", &ofPack, &part.Pack, &part.Offset, &part.Size)
	return part, ofPack, err == nil
}

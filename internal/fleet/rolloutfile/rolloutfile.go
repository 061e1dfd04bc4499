// Package rolloutfile reads and writes the file by which new code asks for its own rollout.
//
// `bunraku deploy --canary` must both swap a link and start a job, and can be killed between any two steps. So it writes the
// request for the job into the new code before the swap. A compiler that finds the file gives the code to no node until the
// dispatcher has accepted that request, and so has placed the job's hold. The swap is then the only step that changes anything.
// The command removes the file once the job exists.
package rolloutfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
)

const (
	// Name is the file's name in an environment's folder.
	Name = ".bunraku-rollout.json"
	// GenerationsFolder is beside the environments. It has a folder for each of them, which holds its generations by number.
	// Its name is not valid for an environment, so no node can ask for it.
	GenerationsFolder = ".generations"
)

// Rollout is the content of the file.
type Rollout struct {
	// ID ensures that the request starts only one job, however often it is sent and by whichever compiler.
	ID          string            `json:"id"`
	RequestedBy string            `json:"requested_by"`
	Written     time.Time         `json:"written"`
	Request     events.RunRequest `json:"request"`
}

// Read returns the rollout that an environment's folder asks for, or nil if there is none.
func Read(dir string) (*Rollout, error) {
	path := filepath.Join(dir, Name)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var rollout Rollout
	if err := json.Unmarshal(text, &rollout); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if rollout.ID == "" || rollout.Written.IsZero() || events.CheckOperator(rollout.RequestedBy) != nil {
		return nil, fmt.Errorf("%s does not describe a rollout", path)
	}
	return &rollout, nil
}

// Write puts the file into a folder that is not yet deployed.
func Write(dir string, rollout Rollout) error {
	text, err := json.Marshal(rollout)
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(dir, Name), text, 0o644)
}

// Remove removes the file, if there is one.
func Remove(dir string) error {
	err := os.Remove(filepath.Join(dir, Name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

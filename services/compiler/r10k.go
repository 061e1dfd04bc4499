package compiler

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// r10kRecord is the last thing that r10k writes when it deploys an environment. Nothing marks the start.
const r10kRecord = ".r10k-deploy.json"

// r10kState is the state of r10k's deploy, as far as an environment's folder shows it.
type r10kState struct {
	// manages is set if there is a record, or if the folder looks like a first deploy under way.
	manages bool
	// finished is when the record was written.
	finished time.Time
	// unfinished is set if another commit is checked out than the one on record.
	unfinished bool
	failed     bool
}

func readR10K(dir string) (state r10kState) {
	// r10k checks out a commit and not a branch, before it turns to the modules. If HEAD cannot be read, there is no commit.
	head, _ := os.ReadFile(filepath.Join(dir, ".git", "HEAD"))
	commit := strings.TrimSpace(string(head))
	path := filepath.Join(dir, r10kRecord)
	info, err := os.Stat(path)
	if err != nil {
		// There is no record yet, so look for signs of a first deploy. r10k's clone shares objects with its cache, and
		// at first has the remote's default branch.
		sharesObjects := exists(filepath.Join(dir, ".git", "objects", "info", "alternates"))
		awaitsModules := isCommit(commit) && exists(filepath.Join(dir, "Puppetfile"))
		return r10kState{manages: sharesObjects || awaitsModules}
	}
	state = r10kState{manages: true, finished: info.ModTime()}
	var record struct {
		Signature string `json:"signature"`
		Success   *bool  `json:"deploy_success"`
	}
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &record)
	}
	if err == nil {
		state.unfinished = isCommit(commit) && isCommit(record.Signature) && commit != record.Signature
		state.failed = record.Success != nil && !*record.Success
	}
	return state
}

// isBeingCloned reports whether a folder holds only .git, as it does for as long as a clone fetches.
func isBeingCloned(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return len(entries) == 1 && entries[0].Name() == ".git"
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// isCommit reports whether text is the SHA-1 or SHA-256 name of a Git object.
func isCommit(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

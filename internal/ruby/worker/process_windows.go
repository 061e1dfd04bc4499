package worker

import (
	"os"
	"os/exec"
)

func detach(*exec.Cmd) {}

func kill(process *os.Process) { _ = process.Kill() }

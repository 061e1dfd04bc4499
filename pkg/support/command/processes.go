package command

// This file reads what a command's children are running. It finds nothing on a system without Linux's /proc.

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// processTree returns the arguments of a process and of all its descendants. It
// leaves out the skipped processes and their descendants.
func processTree(root int, skipped []int) [][]string {
	children := childrenByParent()
	var tree [][]string
	for queue := []int{root}; len(queue) > 0; queue = queue[1:] {
		pid := queue[0]
		if slices.Contains(skipped, pid) {
			continue
		}
		queue = append(queue, children[pid]...)
		// /proc is not read in one step, so a reused process ID could otherwise make a cycle.
		delete(children, pid)
		line, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline")
		if err == nil && len(line) > 0 {
			args := strings.TrimSuffix(string(line), "\x00")
			tree = append(tree, strings.Split(args, "\x00"))
		}
	}
	return tree
}

func childrenByParent() map[int][]int {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// A process that has just ended leaves this empty.
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		// The state and the parent follow the program's name, which is in brackets and may hold any character.
		nameEnd := strings.LastIndexByte(string(stat), ')')
		fields := strings.Fields(string(stat[nameEnd+1:]))
		if len(fields) < 2 {
			continue
		}
		parent, _ := strconv.Atoi(fields[1])
		children[parent] = append(children[parent], pid)
	}
	return children
}

// anyRuns reports whether any of the processes runs one of the programs.
func anyRuns(processes [][]string, programs []string) bool {
	return slices.ContainsFunc(processes, func(args []string) bool { return slices.Contains(programs, programOf(args)) })
}

// programOf returns the name of the program or, if that is an interpreter, of its script or module.
func programOf(args []string) string {
	program := path.Base(args[0])
	interpreters := []string{"python", "platform-python", "ruby", "perl"}
	if !slices.Contains(interpreters, strings.TrimRight(program, "0123456789.")) {
		return program
	}
	for _, arg := range args[1:] {
		if !strings.HasPrefix(arg, "-") {
			return path.Base(arg)
		}
	}
	return program
}

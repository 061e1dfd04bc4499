package terminal

import (
	"os"

	"golang.org/x/sys/windows"
)

// enableEscapes asks the console to obey ANSI sequences, and reports whether it will.
func enableEscapes(file *os.File) bool {
	console := windows.Handle(file.Fd())
	var mode uint32
	if err := windows.GetConsoleMode(console, &mode); err != nil {
		return false
	}
	err := windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING)
	return err == nil
}

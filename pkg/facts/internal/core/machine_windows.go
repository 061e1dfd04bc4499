package core

import "errors"

func thisMachine() (*machine, error) {
	return nil, errors.New("gathering facts is not implemented on Windows")
}

func spaceOf(string) space { return space{} }

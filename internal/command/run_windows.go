package command

import (
	"context"
	"errors"
)

// Run fails on Windows.
func (Command) Run(context.Context) (Result, error) {
	return Result{}, errors.New("running commands is not implemented on Windows")
}

package command

import (
	"bytes"
	"errors"
	"fmt"
)

// ErrTooMuchOutput says that a command printed more than its [Capture] holds.
var ErrTooMuchOutput = errors.New("too much output")

// Capture keeps a command's output, up to a limit. Past that it closes the command's pipe, which ends most programs.
type Capture struct {
	// Limit is in bytes.
	Limit      int
	kept       bytes.Buffer
	overflowed bool
}

func (c *Capture) Write(data []byte) (int, error) {
	if c.overflowed || c.kept.Len()+len(data) > c.Limit {
		c.overflowed = true
		return 0, c.Err()
	}
	return c.kept.Write(data)
}

// Err returns an [ErrTooMuchOutput] if the limit was passed.
func (c *Capture) Err() error {
	if !c.overflowed {
		return nil
	}
	return fmt.Errorf("%w: it printed more than %d MiB, which is the limit", ErrTooMuchOutput, c.Limit>>20)
}

// Bytes returns the captured output.
func (c *Capture) Bytes() []byte { return c.kept.Bytes() }

func (c *Capture) String() string { return c.kept.String() }

package apply

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/bunraku-project/bunraku/pkg/resource"
)

// errCrashed is wrapped by the error for a provider's panic.
var errCrashed = errors.New("its provider crashed, which is a bug")

// catchPanic turns a panic in a provider's code into an error. Only that resource then fails, and
// the run still applies the others, and saves its journal and its report.
func (r *run) catchPanic(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errCrashed, cause)
			r.recorder.Log(resource.Debug, string(debug.Stack()))
		}
	}()
	return call()
}

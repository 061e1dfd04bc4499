package winservice

import (
	"context"
	"errors"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc"
	"golang.org/x/sys/windows/svc/eventlog"
)

// Started reports whether the service manager has started this process.
// Unlike [svc.IsWindowsService] it does not ask for session 0, in which Wine does not put services.
func Started() bool {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return false
	}
	defer func() { _ = windows.CloseHandle(snapshot) }()
	parent := uint32(windows.Getppid())
	process := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err = windows.Process32First(snapshot, &process); err == nil; err = windows.Process32Next(snapshot, &process) {
		if process.ProcessID == parent {
			return strings.EqualFold(windows.UTF16ToString(process.ExeFile[:]), "services.exe")
		}
	}
	return false
}

// Run serves the service manager until work ends. A stop or a shutdown ends its context. An error goes to the Application event log too.
func Run(ctx context.Context, name string, work func(context.Context) error) error {
	var failure error
	execute := func(requests <-chan svc.ChangeRequest, status chan<- svc.Status) uint32 {
		failure = serve(ctx, work, requests, status)
		if failure == nil {
			return 0
		}
		if events, err := eventlog.Open(name); err == nil {
			// The failure is returned too, so the event log's own errors are ignored.
			const eventID = 1
			_ = events.Error(eventID, failure.Error())
			_ = events.Close()
		}
		return 1
	}
	err := svc.Run(name, handler(execute))
	return errors.Join(err, failure)
}

type handler func(requests <-chan svc.ChangeRequest, status chan<- svc.Status) uint32

// Execute implements [svc.Handler].
func (h handler) Execute(_ []string, requests <-chan svc.ChangeRequest, status chan<- svc.Status) (ownCode bool, code uint32) {
	code = h(requests, status)
	return code != 0, code
}

// serve runs work, and reports its state to the service manager until it ends.
func serve(ctx context.Context, work func(context.Context) error, requests <-chan svc.ChangeRequest, status chan<- svc.Status) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	current := svc.Status{State: svc.Running, Accepts: svc.AcceptStop | svc.AcceptShutdown}
	ended := make(chan error, 1)
	go func() { ended <- work(ctx) }()
	var progress <-chan time.Time
	for {
		status <- current
		select {
		case err := <-ended:
			if ctx.Err() != nil && errors.Is(err, context.Canceled) {
				return nil
			}
			return err
		case <-progress:
			current.CheckPoint++
		case request := <-requests:
			if request.Cmd == svc.Stop || request.Cmd == svc.Shutdown {
				stop()
				// The service manager waits for as long as the checkpoint rises within each hint.
				const waitHintMilliseconds = 10_000
				current = svc.Status{State: svc.StopPending, WaitHint: waitHintMilliseconds}
				progress = time.Tick(time.Second)
			}
		}
	}
}

package winservice

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc"
	"golang.org/x/sys/windows/svc/mgr"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/winaccount"
	"github.com/bunraku-project/bunraku/pkg/support/winacl"
)

// controlManager asks each time for only the rights that it needs: many services deny the rest even to administrators.
type controlManager struct{}

func localManager() manager { return controlManager{} }

// connect opens the service control manager with some rights, calls use, and closes it again.
func connect(access uint32, use func(windows.Handle) error) error {
	handle, err := windows.OpenSCManager(nil, nil, access)
	if err != nil {
		return fmt.Errorf("the service control manager cannot be reached: %w", err)
	}
	defer func() { _ = windows.CloseServiceHandle(handle) }()
	return use(handle)
}

// open opens a service with some rights, calls use, and closes it again.
func open(name string, access uint32, use func(windows.Handle) error) error {
	wide, err := windows.UTF16PtrFromString(name)
	if err != nil {
		return err
	}
	return connect(windows.SC_MANAGER_CONNECT, func(database windows.Handle) error {
		handle, err := windows.OpenService(database, wide, access)
		if errors.Is(err, windows.ERROR_SERVICE_DOES_NOT_EXIST) {
			return fmt.Errorf("%w as '%s'", errNoService, name)
		} else if err != nil {
			return err
		}
		defer func() { _ = windows.CloseServiceHandle(handle) }()
		return use(handle)
	})
}

func (controlManager) names() (names []string, err error) {
	err = connect(windows.SC_MANAGER_ENUMERATE_SERVICE, func(database windows.Handle) error {
		names, err = (&mgr.Mgr{Handle: database}).ListServices()
		return err
	})
	return names, err
}

func (controlManager) status(name string) (status, error) {
	var raw windows.SERVICE_STATUS_PROCESS
	err := open(name, windows.SERVICE_QUERY_STATUS, func(handle windows.Handle) error {
		buffer := (*byte)(unsafe.Pointer(&raw))
		size := uint32(unsafe.Sizeof(raw))
		return windows.QueryServiceStatusEx(handle, windows.SC_STATUS_PROCESS_INFO, buffer, size, new(uint32))
	})
	now := status{
		state:      state(raw.CurrentState),
		checkPoint: raw.CheckPoint,
		waitHint:   time.Duration(raw.WaitHint) * time.Millisecond,
		isSelf:     int(raw.ProcessId) == os.Getpid(),
	}
	if code := windows.Errno(raw.Win32ExitCode); code == windows.ERROR_SERVICE_SPECIFIC_ERROR {
		now.failure = fmt.Errorf("its own code is %d", raw.ServiceSpecificExitCode)
	} else if code != 0 {
		now.failure = code
	}
	return now, err
}

func (controlManager) config(name string) (c config, err error) {
	err = open(name, windows.SERVICE_QUERY_CONFIG, func(handle windows.Handle) error {
		var buffer struct {
			windows.QUERY_SERVICE_CONFIG
			// The structure's strings follow it, and take no more room than this.
			_ [8 << 10]byte
		}
		if err := windows.QueryServiceConfig(handle, &buffer.QUERY_SERVICE_CONFIG, 8<<10, new(uint32)); err != nil {
			return err
		}
		c = config{enable: automatic, account: windows.UTF16PtrToString(buffer.ServiceStartName)}
		switch {
		case buffer.StartType == windows.SERVICE_DEMAND_START:
			c.enable = manual
		case buffer.StartType == windows.SERVICE_DISABLED:
			c.enable = disabled
		case buffer.StartType == windows.SERVICE_AUTO_START && isDelayed(handle):
			c.enable = delayed
		}
		return nil
	})
	return c, err
}

// isDelayed is false for a service that has no such setting, such as a driver.
func isDelayed(handle windows.Handle) bool {
	var info windows.SERVICE_DELAYED_AUTO_START_INFO
	buffer := (*byte)(unsafe.Pointer(&info))
	size := uint32(unsafe.Sizeof(info))
	err := windows.QueryServiceConfig2(handle, windows.SERVICE_CONFIG_DELAYED_AUTO_START_INFO, buffer, size, new(uint32))
	return err == nil && info.IsDelayedAutoStartUp != 0
}

func (controlManager) request(name string, from, to state) error {
	access := uint32(windows.SERVICE_STOP)
	control := uint32(windows.SERVICE_CONTROL_STOP)
	alreadyDone := windows.ERROR_SERVICE_NOT_ACTIVE
	if to == running {
		access = windows.SERVICE_PAUSE_CONTINUE
		control = windows.SERVICE_CONTROL_CONTINUE
		alreadyDone = windows.ERROR_SERVICE_ALREADY_RUNNING
	}
	send := func(handle windows.Handle) error {
		return windows.ControlService(handle, control, &windows.SERVICE_STATUS{})
	}
	if from == stopped {
		access = windows.SERVICE_START
		send = func(handle windows.Handle) error { return windows.StartService(handle, 0, nil) }
	}
	if err := open(name, access, send); !errors.Is(err, alreadyDone) {
		return err
	}
	return nil
}

func (controlManager) dependents(name string) (names []string, err error) {
	err = open(name, windows.SERVICE_ENUMERATE_DEPENDENTS, func(handle windows.Handle) error {
		names, err = (&mgr.Service{Handle: handle}).ListDependentServices(svc.Active)
		return err
	})
	return names, err
}

func (controlManager) setEnable(name, enable string) error {
	start := uint32(windows.SERVICE_AUTO_START)
	info := windows.SERVICE_DELAYED_AUTO_START_INFO{}
	switch enable {
	case manual:
		start = windows.SERVICE_DEMAND_START
	case disabled:
		start = windows.SERVICE_DISABLED
	case delayed:
		info.IsDelayedAutoStartUp = 1
	}
	return open(name, windows.SERVICE_CHANGE_CONFIG|windows.SERVICE_QUERY_CONFIG, func(handle windows.Handle) error {
		err := windows.ChangeServiceConfig(handle, windows.SERVICE_NO_CHANGE, start, windows.SERVICE_NO_CHANGE, nil, nil, nil, nil, nil, nil, nil)
		if err != nil || isDelayed(handle) == (enable == delayed) {
			return err
		}
		buffer := (*byte)(unsafe.Pointer(&info))
		if err := windows.ChangeServiceConfig2(handle, windows.SERVICE_CONFIG_DELAYED_AUTO_START_INFO, buffer); err != nil {
			return fmt.Errorf("the delay of its start cannot be set: %w", err)
		}
		return nil
	})
}

func (controlManager) setAccount(name, account string, password *string) error {
	var secret *uint16
	user, err := windows.UTF16PtrFromString(account)
	if err == nil && password != nil {
		secret, err = windows.UTF16PtrFromString(*password)
	}
	if err != nil {
		return err
	}
	return open(name, windows.SERVICE_CHANGE_CONFIG, func(handle windows.Handle) error {
		const same = windows.SERVICE_NO_CHANGE
		return windows.ChangeServiceConfig(handle, same, same, same, nil, nil, nil, nil, user, secret, nil)
	})
}

// lookUp spells a local account as .\NAME, which outlasts a renaming of the machine.
func (controlManager) lookUp(account string) (winacl.SID, string, error) {
	sid, err := winacl.Lookup(account)
	name := sid.Name()
	computer, _ := windows.ComputerName()
	if domain, bare, found := strings.Cut(name, `\`); found && strings.EqualFold(domain, computer) {
		name = `.\` + bare
	}
	return sid, name, err
}

func (controlManager) checkLogon(account, password string) error {
	return winaccount.CheckServiceLogon(account, password)
}

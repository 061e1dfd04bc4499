package cli

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc/mgr"
)

func startType(mode string) (uint32, error) {
	switch mode {
	case "automatic":
		return mgr.StartAutomatic, nil
	case "manual":
		return mgr.StartManual, nil
	case "disabled":
		return mgr.StartDisabled, nil
	}
	return 0, fmt.Errorf("--startup takes automatic, manual or disabled, not %q", mode)
}

func checkServiceStartup(mode string) error {
	_, err := startType(mode)
	return err
}

// setServiceStartup also starts an automatic service, unless the agent would have no server to go to.
func setServiceStartup(mode string, hasServer bool) error {
	start, err := startType(mode)
	if err != nil {
		return err
	}
	manager, err := mgr.Connect()
	if err != nil {
		return fmt.Errorf("reaching the service manager: %w", err)
	}
	defer func() { _ = manager.Disconnect() }()
	service, err := manager.OpenService("bunraku")
	if err != nil {
		return fmt.Errorf("opening the service bunraku, which the MSI installs: %w", err)
	}
	defer func() { _ = service.Close() }()
	const noChange = windows.SERVICE_NO_CHANGE
	if err := windows.ChangeServiceConfig(service.Handle, noChange, start, noChange, nil, nil, nil, nil, nil, nil, nil); err != nil {
		return fmt.Errorf("setting the service's startup mode: %w", err)
	}
	restart := []mgr.RecoveryAction{{Type: mgr.ServiceRestart, Delay: 30 * time.Second}}
	const resetFailureCountAfter = 24 * time.Hour
	if err := service.SetRecoveryActions(restart, uint32(resetFailureCountAfter.Seconds())); err != nil {
		return fmt.Errorf("having the service restart after a crash: %w", err)
	}
	// Treat an exit with an error as a crash. Wine lacks this setting, and the service works without it.
	_ = service.SetRecoveryActionsOnNonCrashFailures(true)
	if start != mgr.StartAutomatic || !hasServer {
		return nil
	}
	if err := service.Start(); err != nil && !errors.Is(err, windows.ERROR_SERVICE_ALREADY_RUNNING) {
		return fmt.Errorf("starting the service: %w", err)
	}
	return nil
}

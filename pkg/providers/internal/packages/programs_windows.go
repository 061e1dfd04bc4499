package packages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
)

const (
	uninstallKey = `Software\Microsoft\Windows\CurrentVersion\Uninstall`
	// installStateDefault is the state of a product that is installed for the machine, or for this user.
	installStateDefault = 5
)

type windowsInstaller struct{ productState, productInfo *windows.LazyProc }

func localInstallerSystem() installerSystem {
	msi := windows.NewLazySystemDLL("msi.dll")
	return windowsInstaller{productState: msi.NewProc("MsiQueryProductStateW"), productInfo: msi.NewProc("MsiGetProductInfoW")}
}

// msiexec returns an absolute path, so that a file of that name in the installer's folder is never run instead.
func (windowsInstaller) msiexec() string {
	dir, _ := windows.GetSystemDirectory()
	return filepath.Join(dir, "msiexec.exe")
}

func (windowsInstaller) run(ctx context.Context, runner tool.Runner, line, dir string) (tool.Result, error) {
	return runner.TryLine(ctx, line, dir)
}

func (w windowsInstaller) programs() (all []program, _ error) {
	for _, root := range []registry.Key{registry.LOCAL_MACHINE, registry.CURRENT_USER} {
		for _, view := range []uint32{registry.WOW64_64KEY, registry.WOW64_32KEY} {
			found, err := w.programsIn(root, registry.READ|view)
			if err != nil {
				return nil, fmt.Errorf("the list of programs cannot be read: %w", err)
			}
			all = append(all, found...)
		}
	}
	return all, nil
}

func (w windowsInstaller) programsIn(root registry.Key, access uint32) (found []program, _ error) {
	list, err := registry.OpenKey(root, uninstallKey, access)
	if errors.Is(err, registry.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = list.Close() }()
	names, err := list.ReadSubKeyNames(0)
	for _, name := range names {
		key, err := registry.OpenKey(list, name, access)
		if errors.Is(err, registry.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		entry := readProgram(key, name)
		_ = key.Close()
		installed := true
		if entry.msi {
			if entry.packageCode, installed, err = w.product(name); err != nil {
				return nil, err
			}
		}
		if installed {
			found = append(found, entry)
		}
	}
	return found, err
}

func readProgram(key registry.Key, name string) program {
	text := func(name string) string {
		if number, _, err := key.GetIntegerValue(name); err == nil {
			return strconv.FormatUint(number, 10)
		}
		found, kind, _ := key.GetStringValue(name)
		if kind == registry.EXPAND_SZ {
			found, _ = registry.ExpandString(found)
		}
		return found
	}
	hasValue := func(name string) bool {
		_, _, err := key.GetValue(name, nil)
		return err == nil
	}
	return program{
		key:             name,
		name:            cmp.Or(text("DisplayName"), text("QuietDisplayName")),
		version:         text("DisplayVersion"),
		uninstallString: text("UninstallString"),
		msi:             text("WindowsInstaller") == "1",
		update:          slices.ContainsFunc([]string{"ParentKeyName", "Security Update", "Update Rollup", "Hotfix"}, hasValue),
	}
}

// product asks Windows Installer about a product, whose entry may be there though it is only advertised.
func (w windowsInstaller) product(code string) (packageCode string, installed bool, err error) {
	product, err := windows.UTF16PtrFromString(code)
	err = errors.Join(err, w.productState.Find(), w.productInfo.Find())
	if err != nil {
		return "", false, err
	}
	if state, _, _ := w.productState.Call(uintptr(unsafe.Pointer(product))); int32(state) != installStateDefault {
		return "", false, nil
	}
	var buffer [64]uint16
	size := uint32(len(buffer))
	property := windows.StringToUTF16Ptr("PackageCode")
	// If the call fails, the package code stays empty.
	_, _, _ = w.productInfo.Call(
		uintptr(unsafe.Pointer(product)),
		uintptr(unsafe.Pointer(property)),
		uintptr(unsafe.Pointer(&buffer[0])),
		uintptr(unsafe.Pointer(&size)),
	)
	return windows.UTF16ToString(buffer[:]), true, nil
}

package registry

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

// windowsStore is the real registry. It calls two functions of Windows directly, because the Go package
// can neither write raw data of any type nor delete a key in a given view.
type windowsStore struct{ setValue, deleteKeyEx *windows.LazyProc }

func localStore() store {
	advapi := windows.NewLazySystemDLL("advapi32.dll")
	return windowsStore{setValue: advapi.NewProc("RegSetValueExW"), deleteKeyEx: advapi.NewProc("RegDeleteKeyExW")}
}

func (k keyPath) handle() registry.Key {
	switch k.root {
	case "HKCR":
		return registry.CLASSES_ROOT
	case "HKU":
		return registry.USERS
	}
	return registry.LOCAL_MACHINE
}

func (k keyPath) view() uint32 {
	if k.view32 {
		return registry.WOW64_32KEY
	}
	return registry.WOW64_64KEY
}

// with opens the key with some rights, calls use, and closes it again.
func (k keyPath) with(access uint32, use func(registry.Key) error) error {
	opened, err := registry.OpenKey(k.handle(), k.subkey, access|k.view())
	if err != nil {
		return err
	}
	defer func() { _ = opened.Close() }()
	return use(opened)
}

// statusError takes the results of calling a registry function, which returns its error code as its status.
func statusError(status, _ uintptr, _ error) error {
	if code := windows.Errno(uint32(status)); code != 0 {
		return code
	}
	return nil
}

func (windowsStore) list(k keyPath) (subkeys, values []string, err error) {
	err = k.with(registry.READ, func(opened registry.Key) (err error) {
		subkeys, err = opened.ReadSubKeyNames(0)
		if err == nil {
			values, err = opened.ReadValueNames(0)
		}
		return err
	})
	return subkeys, values, err
}

func (windowsStore) createKey(k keyPath) error {
	made, _, err := registry.CreateKey(k.handle(), k.subkey, registry.READ|k.view())
	if err != nil {
		return err
	}
	return made.Close()
}

func (s windowsStore) deleteKey(k keyPath) error {
	subkey, err := windows.UTF16PtrFromString(k.subkey)
	if err != nil {
		return err
	}
	return statusError(s.deleteKeyEx.Call(uintptr(k.handle()), uintptr(unsafe.Pointer(subkey)), uintptr(k.view()), 0))
}

func (windowsStore) read(v valuePath) (c content, err error) {
	err = v.key.with(registry.QUERY_VALUE, func(opened registry.Key) error {
		buffer := make([]byte, 256)
		for {
			size, number, err := opened.GetValue(v.name, buffer)
			if errors.Is(err, registry.ErrShortBuffer) {
				buffer = make([]byte, max(size, 2*len(buffer)))
				continue
			}
			if err == nil {
				c = content{kind: kind(number), bytes: buffer[:size]}
			}
			return err
		}
	})
	return c, err
}

func (s windowsStore) write(v valuePath, c content) error {
	name, err := windows.UTF16PtrFromString(v.name)
	if err != nil {
		return err
	}
	return v.key.with(registry.SET_VALUE, func(opened registry.Key) error {
		return statusError(s.setValue.Call(uintptr(opened), uintptr(unsafe.Pointer(name)), 0, uintptr(c.kind),
			uintptr(unsafe.Pointer(unsafe.SliceData(c.bytes))), uintptr(len(c.bytes))))
	})
}

func (windowsStore) deleteValue(v valuePath) error {
	return v.key.with(registry.SET_VALUE, func(opened registry.Key) error { return opened.DeleteValue(v.name) })
}

package core

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"os"
	"runtime"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"

	"github.com/bunraku-project/bunraku/internal/sys/remotefs"
	"github.com/bunraku-project/bunraku/pkg/support/winacl"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Gather returns the structured facts.
func Gather(ctx context.Context, request Request) (*value.Hash, error) {
	// This is VER_NT_WORKSTATION.
	const workstation = 1
	environment := registryValues(`SYSTEM\CurrentControlSet\Control\Session Manager\Environment`)
	version := windows.RtlGetVersion()
	w := &windowsMachine{
		major:        version.MajorVersion,
		minor:        version.MinorVersion,
		build:        version.BuildNumber,
		server:       version.ProductType != workstation,
		version:      registryValues(`SOFTWARE\Microsoft\Windows NT\CurrentVersion`),
		firmware:     registryValues(`HARDWARE\DESCRIPTION\System\BIOS`),
		architecture: cmp.Or(environment["PROCESSOR_ARCHITECTURE"], runtime.GOARCH),
		fips:         registryValues(`SYSTEM\CurrentControlSet\Control\Lsa\FipsAlgorithmPolicy`)["Enabled"] == "1",
		uptime:       int64(windows.DurationSinceBoot().Seconds()),
		programData:  winacl.ProgramData(),
		privileged:   winacl.Elevated(),
	}
	hostname, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	w.hostname = hostname
	w.varDir = request.VarDir
	w.system32, _ = windows.GetSystemDirectory()
	w.readNetwork()
	w.readHardware()
	w.user = winacl.SID(winacl.Self()).Name()
	var zone windows.Timezoneinformation
	// This is TIME_ZONE_ID_DAYLIGHT.
	const daylight = 2
	if season, _ := windows.GetTimeZoneInformation(&zone); season == daylight {
		zone.StandardName = zone.DaylightName
	}
	w.timezone = windows.UTF16ToString(zone.StandardName[:])
	facts := w.describe(ctx)
	// Only this fact starts a program, so only it is worth leaving out.
	if request.Name == "" || strings.HasPrefix(request.Name, "ruby") {
		resolveRuby(ctx, &w.machine, facts)
	}
	return facts, nil
}

// registryValues returns the texts and numbers in a key of HKEY_LOCAL_MACHINE, or nil if it has none.
func registryValues(path string) map[string]string {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, path, registry.QUERY_VALUE|registry.WOW64_64KEY)
	if err != nil {
		return nil
	}
	defer func() { _ = key.Close() }()
	names, _ := key.ReadValueNames(0)
	values := map[string]string{}
	for _, name := range names {
		if text, _, err := key.GetStringValue(name); err == nil {
			values[name] = strings.TrimSpace(text)
		} else if n, _, err := key.GetIntegerValue(name); err == nil {
			values[name] = strconv.FormatUint(n, 10)
		}
	}
	return values
}

func (w *windowsMachine) readHardware() {
	kernel := windows.NewLazySystemDLL("kernel32.dll")
	// This is MEMORYSTATUSEX, of which only the physical memory is read.
	var memory struct {
		length, _        uint32
		total, available int64
		_                [5]uint64
	}
	memory.length = uint32(unsafe.Sizeof(memory))
	// If the call fails, the sizes stay 0 and the memory facts are left out.
	_, _, _ = kernel.NewProc("GlobalMemoryStatusEx").Call(uintptr(unsafe.Pointer(&memory)))
	w.memory = memory.total
	w.availableMemory = memory.available
	for {
		processor := registryValues(`HARDWARE\DESCRIPTION\System\CentralProcessor\` + strconv.Itoa(len(w.models)))
		if processor == nil {
			break
		}
		w.models = append(w.models, processor["ProcessorNameString"])
	}
	listProcessors := kernel.NewProc("GetLogicalProcessorInformationEx")
	// count returns the number of records of one kind. Each record has its own size at offset 4.
	count := func(relation uintptr) (records int) {
		buffer := make([]byte, 64<<10)
		length := uint32(len(buffer))
		ok, _, _ := listProcessors.Call(relation, uintptr(unsafe.Pointer(&buffer[0])), uintptr(unsafe.Pointer(&length)))
		if ok == 0 {
			return 0
		}
		const headerSize = 8
		for at := uint32(0); at < length; records++ {
			size := binary.LittleEndian.Uint32(buffer[at+4:])
			at += max(size, headerSize)
		}
		return records
	}
	// These are RelationProcessorCore and RelationProcessorPackage.
	const (
		core   = 0
		socket = 3
	)
	w.cores = count(core)
	w.sockets = count(socket)
}

func (w *windowsMachine) readNetwork() {
	var first *windows.IpAdapterAddresses
	var err error = windows.ERROR_BUFFER_OVERFLOW
	// If the buffer is too small, the call says in size how large it must be.
	for size := uint32(16 << 10); errors.Is(err, windows.ERROR_BUFFER_OVERFLOW); {
		buffer := make([]byte, size)
		first = (*windows.IpAdapterAddresses)(unsafe.Pointer(&buffer[0]))
		err = windows.GetAdaptersAddresses(windows.AF_UNSPEC, windows.GAA_FLAG_INCLUDE_GATEWAYS, 0, first, &size)
	}
	w.network.links = map[string]*link{}
	w.domain = registryValues(`SYSTEM\CurrentControlSet\Services\Tcpip\Parameters`)["Domain"]
	for adapter := first; err == nil && adapter != nil; adapter = adapter.Next {
		isEthernetOrWiFi := adapter.IfType == windows.IF_TYPE_ETHERNET_CSMACD || adapter.IfType == windows.IF_TYPE_IEEE80211
		if adapter.OperStatus != windows.IfOperStatusUp || !isEthernetOrWiFi {
			continue
		}
		name := windows.UTF16PtrToString(adapter.FriendlyName)
		mac := net.HardwareAddr(adapter.PhysicalAddress[:adapter.PhysicalAddressLength])
		l := &link{mtu: int(adapter.Mtu), mac: strings.ToUpper(mac.String())}
		if adapter.Dhcpv4Server.SockaddrLength > 0 {
			l.dhcp = adapter.Dhcpv4Server.IP().String()
		}
		for unicast := adapter.FirstUnicastAddress; unicast != nil; unicast = unicast.Next {
			if ip, valid := netip.AddrFromSlice(unicast.Address.IP()); valid {
				bits := min(int(unicast.OnLinkPrefixLength), ip.BitLen())
				l.addresses = append(l.addresses, address{ip: ip, bits: bits})
			}
		}
		w.network.links[name] = l
		if adapter.FirstGatewayAddress != nil {
			w.network.primary = cmp.Or(w.network.primary, name)
		}
		w.domain = cmp.Or(w.domain, windows.UTF16PtrToString(adapter.DnsSuffix))
	}
}

func spaceOf(string) remotefs.Space { return remotefs.Space{} }

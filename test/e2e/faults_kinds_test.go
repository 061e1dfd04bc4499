//go:build linux

package e2e

import (
	"syscall"
)

const diskFull = "no space left on device"

// fault harms a fleet while one node is held in a run, and returns what undoes the harm.
// That first waits for any sign that the harm was felt, so a fault that does nothing fails.
type fault struct {
	name   string
	strike func(f *struckFleet, held string) (mend func())
	// fillsDisk says that the fault needs file systems of the test's own.
	fillsDisk bool
}

// shortFaults are those that cost no wait for a dead connection to be noticed.
func shortFaults() []fault {
	return []fault{
		{name: "kill-services", strike: killServices(serviceNames...)},
		{name: "kill-bus-server-and-agent", strike: together(killAgent, killRecordLeader)},
		{name: "fill-managed-disk", strike: fillManagedDisk, fillsDisk: true},
	}
}

func allFaults() (all []fault) {
	for _, service := range serviceNames {
		all = append(all, fault{name: "kill-" + service, strike: killServices(service)})
	}
	for _, name := range busNames {
		all = append(all, fault{name: "kill-" + name, strike: func(f *struckFleet, _ string) func() { return f.killBus(name) }})
	}
	return append(all,
		fault{name: "kill-agent", strike: killAgent},
		fault{name: "restart-bus", strike: restartBus},
		fault{name: "cut-routes", strike: cutOff(false)},
		fault{name: "cut-routes-and-clients", strike: cutOff(true)},
		fault{name: "freeze-bus-server", strike: func(f *struckFleet, _ string) func() { return f.freeze(f.buses[f.recordLeader()]) }},
		fault{name: "freeze-services", strike: freezeServices},
		fault{name: "fill-bus-disk", strike: fillBusDisk, fillsDisk: true},
		fault{name: "fill-managed-disk", strike: fillManagedDisk, fillsDisk: true},
		fault{name: "fill-spool-disk", strike: fillSpoolDisk, fillsDisk: true},
	)
}

func together(first, second func(*struckFleet, string) func()) func(*struckFleet, string) func() {
	return func(f *struckFleet, held string) func() {
		mendFirst, mendSecond := first(f, held), second(f, held)
		return func() { mendFirst(); mendSecond() }
	}
}

// killServices kills both instances, so that whichever had a call in hand loses it, and starts one again.
func killServices(services ...string) func(*struckFleet, string) func() {
	return func(f *struckFleet, _ string) func() {
		for _, service := range services {
			f.servers["a "+service].kill()
			f.servers["b "+service].kill()
		}
		first := f.random.IntN(2)
		f.startEach(machines[first], services)
		return func() { f.startEach(machines[1-first], services) }
	}
}

func killAgent(f *struckFleet, held string) func() {
	f.agents[held].kill()
	f.startAgent(held)
	return func() {}
}

func killRecordLeader(f *struckFleet, _ string) func() { return f.killBus(f.recordLeader()) }

func (f *struckFleet) killBus(name string) func() {
	f.buses[name].kill()
	return func() { f.startBus(name) }
}

func restartBus(f *struckFleet, _ string) func() {
	for _, name := range busNames {
		f.buses[name].kill()
	}
	for _, name := range busNames {
		f.startBus(name)
	}
	return func() {}
}

// cutOff parts the record's leader from the other servers, and perhaps from its clients. It goes on running.
func cutOff(clientsToo bool) func(*struckFleet, string) func() {
	return func(f *struckFleet, _ string) func() {
		name := f.recordLeader()
		links, victim := f.network.routes[name], f.buses[name]
		if clientsToo {
			links = append([]*relay{f.network.clients[name]}, links...)
		}
		victim.forget()
		heal := sever(f.t, links...)
		return func() {
			victim.await(victim.stderr, "Router connection closed: Stale Connection")
			heal()
		}
	}
}

func (f *struckFleet) freeze(victims ...*process) (thaw func()) {
	thaw = func() {
		for _, p := range victims {
			_ = p.cmd.Process.Signal(syscall.SIGCONT) // it may have been killed since
		}
	}
	f.t.Cleanup(thaw)
	for _, p := range victims {
		check(f.t, p.cmd.Process.Signal(syscall.SIGSTOP))
	}
	return thaw
}

func freezeServices(f *struckFleet, _ string) func() {
	machine := machines[f.random.IntN(2)]
	var victims []*process
	for _, service := range serviceNames {
		victims = append(victims, f.servers[machine+" "+service])
	}
	return f.freeze(victims...)
}

// fillBusDisk ends with a restart, since a NATS server that has run out of room stays out of JetStream.
func fillBusDisk(f *struckFleet, _ string) func() {
	name := f.recordLeader()
	victim := f.buses[name]
	free := fillDisk(f.t, f.path(name, "store"), 0)
	return func() {
		victim.await(victim.stderr, diskFull)
		free()
		f.killBus(name)()
	}
}

// fillManagedDisk leaves room for half of the file that the node is to replace.
func fillManagedDisk(f *struckFleet, held string) func() {
	before := read(f.t, f.path(held, "payload"))
	free := fillDisk(f.t, f.path(held), int64(len(before)/2))
	return func() {
		if read(f.t, f.path(held, "payload")) != before {
			f.t.Errorf("%s has not kept the file that it had no room to replace", held)
		}
		free()
	}
}

// fillSpoolDisk also takes the reporters away, until the held run has a report that can go nowhere.
func fillSpoolDisk(f *struckFleet, held string) func() {
	agent := f.agents[held]
	agent.forget()
	free := fillDisk(f.t, f.path(held, "var"), 0)
	f.servers["a reporter"].kill()
	f.servers["b reporter"].kill()
	f.release()
	agent.await(agent.stderr, diskFull)
	agent.await(agent.stderr, "finished a run")
	f.startServices("a", "reporter")
	f.startServices("b", "reporter")
	return free
}

// forget drops what a process has logged so far, so that only what follows is awaited.
func (p *process) forget() {
	for len(p.stderr) > 0 {
		<-p.stderr
	}
}

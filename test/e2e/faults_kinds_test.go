//go:build linux

package e2e

import (
	"slices"
	"syscall"
)

const diskFull = "no space left on device"

// fault harms a fleet while one node is held in a run, and returns what undoes the harm.
// That first waits for any sign that the harm was felt, so a fault that does nothing fails.
type fault struct {
	name   string
	strike func(f *struckFleet, held string) (mend func())
	// round is for a fault that needs jobs of its own, and takes the place of strike.
	round func(f *struckFleet)
	// fillsDisk says that the fault needs file systems of the test's own.
	fillsDisk bool
}

// shortFaults are those that cost no wait for a dead connection to be noticed.
func shortFaults() []fault {
	return []fault{
		{name: "kill-services", strike: killServices(serviceNames...)},
		{name: "damage-blocks-and-kill-agent", strike: together(killAgent, harmStores(damageBlock))},
		{name: "fill-managed-disk", strike: fillManagedDisk, fillsDisk: true},
		{name: "deploy-in-mid-job", round: deployInMidJob},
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
		fault{name: "cut-routes", strike: cutOff(network.routes)},
		fault{name: "cut-routes-and-clients", strike: cutOff(network.routesAndClients)},
		fault{name: "cut-routes-outgoing", strike: cutOff(network.outgoing)},
		fault{name: "cut-routes-incoming", strike: cutOff(network.incoming)},
		fault{name: "damage-blocks", strike: harmStores(damageBlock)},
		fault{name: "remove-streams", strike: harmStores(removeStream)},
		fault{name: "deploy-in-mid-job", round: deployInMidJob},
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

// cutOff cuts some of the lanes of the record's leader. It goes on running.
func cutOff(lanesOf func(network, string) []*lane) func(*struckFleet, string) func() {
	return func(f *struckFleet, _ string) func() {
		name := f.recordLeader()
		victim := f.buses[name]
		victim.forget()
		heal := sever(f.t, lanesOf(f.network, name)...)
		return func() {
			victim.await(victim.stderr, "Router connection closed")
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

// deployInMidJob deploys while a canary is in its run, and kills the dispatchers that may have seen that.
// The job must stop, and the nodes that it has not admitted must keep what they have.
func deployInMidJob(f *struckFleet) {
	canary, others := f.seen.Nodes[0], f.seen.Nodes[1:]
	before := f.seen.Wanted
	f.deploy()
	arrived := f.hold(canary, "gate")
	id := f.insist(slices.Concat([]string{"run", "--detach", "--canary", "1"}, f.seen.Nodes)...)
	f.gate = arrived()
	f.deploy()
	mend := killServices("dispatcher")(f, canary)
	f.release()
	f.finish(id)
	if ended := f.seen.Jobs[id]; ended.State != "stopped" || !slices.Equal(ended.Nodes["skipped"], others) {
		f.t.Errorf("the job ended as %+v", ended)
	}
	for _, node := range others {
		// This run is no job's, like one on the node's schedule.
		out, _ := command(f.t, "agent", "--config", f.path("bunraku.conf"), "--vardir", f.path(node, "var"), "--onetime").CombinedOutput()
		wantText(f.t, string(out), "keeps its code from this node")
		if line := wholeLine(read(f.t, f.path(node, "payload"))); line != before {
			f.t.Errorf("%s has got %q, which no canary has passed", node, line)
		}
	}
	mend()
	f.finish(f.ask(f.seen.Nodes...))
}

// forget drops what a process has logged so far, so that only what follows is awaited.
func (p *process) forget() {
	for len(p.stderr) > 0 {
		<-p.stderr
	}
}

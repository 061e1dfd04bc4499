//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// These types follow the patterns of the modules datacat, archive and reboot.
const (
	collectorType = `Puppet::Type.newtype(:collector) do
  newparam(:name)
  newproperty(:state) do
    def retrieve
      pieces = resource.catalog.resources.select { |other| other.type == :notify }
      resource.catalog.resource(:file, resource[:name])[:content] = pieces.map(&:title).sort.join(',')
      should
    end
  end
end`
	unpackType = `require 'puppet/file_serving/content'
Puppet::Type.newtype(:unpack) do
  newparam(:name)
  newproperty(:source) do
    def retrieve
      File.exist?(resource[:name]) ? should : :absent
    end

    def sync
      files = Puppet::FileServing::Content.indirection
      files.terminus_class = :rest
      File.binwrite(resource[:name], files.find(should).content)
    end
  end
end`
	// At the end it copies the agent's state, which names the last run only once that run's report is spooled.
	restartType = `Puppet::Type.newtype(:restart) do
  newparam(:name)
  def refresh
    Puppet::Application.stop!
    at_exit { File.write(self[:name], File.read(File.join(Puppet[:vardir], 'agent', 'state.json'))) }
  end
end`
)

func TestModulesTypesTakePartInAnAgentsRun(t *testing.T) {
	t.Parallel()
	if exec.Command("ruby", "-e", "exit Gem.find_files('puppet.rb').any?").Run() != nil {
		t.Skip("needs Puppet's Ruby library")
	}
	s := newInstallation(t, t.TempDir())
	const site = "code/environments/production/modules/site/"
	s.write(site+"lib/puppet/type/collector.rb", collectorType)
	s.write(site+"lib/puppet/type/unpack.rb", unpackType)
	s.write(site+"lib/puppet/type/restart.rb", restartType)
	s.write(site+"files/app.bin", "\x00\xffpayload")
	s.write("code/environments/production/manifests/site.pp", strings.ReplaceAll(`notify { ['bob', 'ann']: }
collector { 'DIR/members': state => done }
-> file { 'DIR/members': content => 'placeholder' }
-> unpack { 'DIR/app.bin': source => 'puppet:///modules/site/app.bin' }
~> restart { 'DIR/restarted': }
-> file { 'DIR/after': content => 'later' }`, "DIR", s.path("")))

	s.runFirstAgent(t)
	if got := read(t, s.path("members")); got != "ann,bob" {
		t.Errorf("the collected file holds %q", got)
	}
	if got := read(t, s.path("app.bin")); got != "\x00\xffpayload" {
		t.Errorf("the copy of the module's file holds %q", got)
	}
	if state := read(t, s.path("restarted")); !strings.Contains(state, `"last_run"`) {
		t.Errorf("at_exit ran before the run was concluded: %s", state)
	}
	if _, err := os.Stat(s.path("after")); err == nil {
		t.Error("the run went on after it was stopped")
	}

	s.runAgent(2, "--test")
	if got := read(t, s.path("after")); got != "later" {
		t.Errorf("after the next run the last file holds %q", got)
	}
}

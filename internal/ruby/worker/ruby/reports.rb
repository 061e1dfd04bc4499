# frozen_string_literal: true

module Bunraku
  # Gives a report to a module's processor, on Puppet's library.
  class Reporting
    Puppet::Util::Log.newdesttype(:bunraku_errors) do
      def handle(message)
        Bunraku.call('log', message.message) if %i[err alert emerg crit].include?(message.level) && Thread.current == Thread.main
      end
    end

    def process_report(path, conf_dir, yaml)
      GC.enable
      Puppet.settings.preferred_run_mode = 'server'
      Puppet.initialize_settings(conf_dir.empty? ? [] : ["--confdir=#{conf_dir}"])
      Puppet.push_context(Puppet.base_context(Puppet.settings))
      Puppet::Util::Log.newdestination(:bunraku_errors)
      require 'puppet/reports'
      require 'puppet/transaction/report'
      load path
      name = File.basename(path, '.rb')
      processor = Puppet::Reports.report(name) or raise "#{path} does not register the processor #{name}"
      Puppet::Transaction::Report.convert_from(:yaml, yaml).extend(processor).process
      nil
    end
  end
end

# What every machine has.
class profile::base (
  String $root = $facts['dev_root'],
) {
  file { ["${root}/etc", "${root}/srv"]:
    ensure => directory,
    mode   => '0755',
  }

  file { "${root}/etc/motd":
    ensure  => file,
    mode    => '0644',
    content => "${trusted['certname']} is managed by Bunraku. Changes made by hand are undone.\n",
  }
}

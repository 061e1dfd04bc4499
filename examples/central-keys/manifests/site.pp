# `bunraku dev` gives each node a scratch folder, and everything here stays inside it.
unless $facts['dev_root'] {
  fail('This example needs the fact dev_root. Run it with: bunraku dev examples/central-keys')
}

# The central node lets in every key that was exported for the user foo.
node 'node1' {
  # A real node would leave out these overrides, and write to foo's own authorized_keys.
  Ssh_authorized_key <<| user == 'foo' |>> {
    user   => $facts['identity']['user'],
    target => "${facts['dev_root']}/authorized_keys",
  }
}

# Every other node offers its key. A real one would take it from a fact; this one opens nothing.
node default {
  @@ssh_authorized_key { "backup@${trusted['certname']}":
    user => 'foo',
    type => 'ssh-ed25519',
    key  => sha256($trusted['certname']),
  }
}

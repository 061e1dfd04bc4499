# `bunraku dev` gives each node a scratch folder, and everything here stays inside it.
unless $facts['dev_root'] {
  fail('This example needs the fact dev_root. Run it with: bunraku dev examples/quickstart')
}

# What a file held before it was replaced goes to the bucket service.
filebucket { 'main': path => false }

File { backup => 'main' }
Exec { path => ['/usr/bin', '/bin'] }

node default {
  include role::status_server
}

# Two nodes export, and each of the others collects. catalogs.json holds the resources that
# Puppet 7.23 with PuppetDB 7.12 gave each node, in turn.
define item($v = 'unset', $list = undef, $n = undef, $late = "default on ${trusted['certname']}") {
  notify { "item ${title}": message => "${v}, ${late}, evaluated on ${trusted['certname']}" }
}
define wrapper() { @@item { "wrapped ${title}": } }
define relay() { @@item { "relayed ${title}": v => 'relayed' } }

class outer::inner {
  tag 'by_function'
  Item { v => 'default of the exporter' }
  @@item { 'inherits': }
}

node 'one.test' {
  include outer::inner
  @@item { 'plain': v => 'Mixed', n => 1, tag => ['Red', 'a::b'] }
  @@item { 'listed': v => 'x', list => ['p', 'q'], n => '1' }
  @@item { 'single': list => 'p', n => true }
  @@item { 'undefined': v => undef, n => 1.0 }
  wrapper { 'w': tag => 'from_wrapper', noop => true }
  @@relay { 'r': }
  create_resources('@@item', { 'created' => { 'v' => 'made', 'list' => { 'k' => [1, undef] } } })
  @@file { 'named': path => '/tmp/exports/named', alias => 'other', content => 'c', tag => 'files' }
  @@file { '/tmp/exports/slash/': ensure => directory, tag => 'files' }
  @@file { '/tmp/exports/related': require => [Notify['there'], File['other']], tag => 'files' }
  @@notify { 'arrowed': tag => 'arrow' }
  notify { 'there': }
  Notify['arrowed'] -> Notify['there']
  @item { 'only virtual': }
  item { 'only real': }
}

node 'two.test' {
  @@item { 'own': v => 'x', tag => 'mine' }
  @@item { 'realized': v => 'x' }
  @@item { 'untouched': v => 'y' }
  @@notify { 'overridden at home': message => 'before', tag => 'home' }
  @item { 'virtual too': tag => 'mine' }
  @@item { 'by virtual collector': tag => 'virtual_collector' }
  realize(Item['realized'])
  Item <<| tag == 'mine' |>>
  Item <| tag == 'virtual_collector' |>
  Notify <<| tag == 'home' |>> { message => 'after' }
}

node 'all.test' { Item <<| |>> }
node 'title.test' { Item <<| title == 'plain' or title == 'LISTED' |>> }
node 'name.test' { Item <<| name == 'plain' or name == 'own' |>> }
node 'case.test' { Item <<| v == 'mixed' or v == 'y' |>> }
node 'tag.test' { Item <<| tag == 'RED' or tag == 'inner' or tag == 'from_wrapper' |>> }
node 'tagfunction.test' { Item <<| tag == 'by_function' or tag == 'b' |>> }
node 'nottag.test' { Item <<| tag != 'red' and tag != 'two.test' |>> }
node 'member.test' { Item <<| list == 'p' |>> }
node 'array.test' { $list = ['p', 'q'] Item <<| list == $list |>> }
node 'notmember.test' { Item <<| list != 'p' |>> }
node 'integer.test' { Item <<| n == 1 |>> }
node 'string.test' { Item <<| n == '1' |>> }
node 'boolean.test' { Item <<| n == true |>> }
node 'undef.test' { Item <<| list == undef |>> }
node 'notundef.test' { Item <<| list != undef |>> }
node 'default.test' { Item <<| v == 'unset' |>> }
node 'nested.test' { Item <<| (v == 'x' or v == 'y') and title != 'own' |>> }
node 'defaults.test' {
  Item { v => 'default of the collector', n => 7 }
  Item <<| title == 'single' or title == 'plain' or title == 'undefined' |>>
}
node 'override.test' {
  Item <<| title == 'listed' |>> { v => 'overridden', list +> 'r' }
  Item <<| title == 'plain' |>> { v => undef }
}
node 'twice.test' {
  notify { ['first', 'last']: }
  Item <<| title == 'plain' |>>
  Notify['first'] -> Item <<| tag == 'red' or title == 'single' |>> ~> Notify['last']
}
node 'files.test' {
  notify { 'there': }
  notify { 'after': require => [File['other'], File['/tmp/exports/named'], File['/tmp/exports/slash']] }
  File <<| tag == 'files' |>>
}
node 'path.test' { File <<| path == '/tmp/exports/named' or path == '/tmp/exports/slash' |>> }
node 'arrow.test' { notify { 'there': } Notify <<| tag == 'arrow' or tag == 'home' |>> }
node 'virtual.test' {
  Item <<| title == 'plain' |>>
  Item <| v == 'mixed' |> { n => 2 }
  realize(Item['plain'])
}
node 'relay.test' { Relay <<| |>> notify { "storeconfigs is ${settings::storeconfigs}": } }

# @summary Keeps a static status page, and publishes it whenever it changes.
#
# @param directory Where the page's sources and its published copy live.
# @param heading   The page's heading.
# @param services  The state of each service.
class statuspage (
  String                                       $directory,
  String                                       $heading  = 'Status',
  Hash[String, Enum['up', 'degraded', 'down']] $services = {},
) {
  file { [$directory, "${directory}/src"]:
    ensure => directory,
    mode   => '0755',
  }

  file { "${directory}/publish.sh":
    ensure => file,
    mode   => '0755',
    source => 'puppet:///modules/statuspage/publish.sh',
  }

  file {
    default:
      ensure => file,
      mode   => '0644',
      notify => Exec['publish the status page'],
    ;
    "${directory}/src/index.html":
      content => epp('statuspage/index.html.epp', { 'heading' => $heading, 'services' => $services }),
    ;
    "${directory}/src/style.css":
      source => 'puppet:///modules/statuspage/style.css',
    ;
  }

  exec { 'publish the status page':
    command     => 'sh publish.sh',
    cwd         => $directory,
    refreshonly => true,
    logoutput   => true,
    require     => File["${directory}/publish.sh"],
  }
}

# The status page, as this site runs it. Change a state below and run again: only
# the page is rewritten, and then published.
class profile::status_page {
  include profile::base

  class { 'statuspage':
    directory => "${profile::base::root}/srv/status",
    heading   => 'Example Corp status',
    services  => {
      'Website'  => 'up',
      'API'      => 'up',
      'Payments' => 'degraded',
    },
  }
}

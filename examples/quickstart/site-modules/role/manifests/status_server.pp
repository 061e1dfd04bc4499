# A machine that publishes the status page.
class role::status_server {
  include profile::base
  include profile::status_page

  Class['profile::base'] -> Class['profile::status_page']
}

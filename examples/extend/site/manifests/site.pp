# `dev` gives each node a scratch folder, which the fact dev_root names.
banner { "${facts['dev_root']}/motd":
  text => acme::underline("Welcome to ${trusted['certname']}"),
}

// Package rubytext turns values into text as Ruby does. Puppet falls back on
// Ruby's forms in join, sprintf, strftime, Hiera and ERB.
package rubytext

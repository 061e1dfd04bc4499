// Bunraku keeps machines in the state that Puppet code describes.
package main

import "github.com/bunraku-project/bunraku/cli"

func main() { cli.Main(cli.Options{}) }

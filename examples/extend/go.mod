// Bunraku comes from go.work here. In a module of your own, add it with `go get`.
module example.com/extend

go 1.26.0

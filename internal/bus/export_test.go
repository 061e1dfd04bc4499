package bus

// ErrLost takes a real call ten seconds to come by.
var ErrLost = errLost

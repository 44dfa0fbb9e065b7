package run

// ByDeadlock is the ending of a command that whet stopped, because it could never end.
const ByDeadlock = "deadlock"

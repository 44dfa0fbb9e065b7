package proc

import "os"

// Windows refuses to remove a file that is open, which serves as the lock. Each user has a temporary folder of their own.

func createLock(path string) *os.File {
	file, _ := os.Create(path)
	return file
}

func takeLock(path string) (lock *os.File, abandoned bool) {
	if os.Remove(path) != nil {
		return nil, false
	}
	return createLock(path), true
}

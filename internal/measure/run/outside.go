package run

import "path/filepath"

// Outside returns a folder of the project's that is not in its tree, if the user has a cache folder or has set WHET_DIR.
// It may not exist yet.
func (s *Store) Outside(name string) string {
	if len(s.homes) == 0 {
		return ""
	}
	return filepath.Join(s.homes[len(s.homes)-1], name, Sum([]byte(s.root))[:16])
}

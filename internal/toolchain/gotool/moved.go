package gotool

import "whet.example/whet/internal/base/fspath"

// Within is another name for fspath.Within.
var Within = fspath.Within

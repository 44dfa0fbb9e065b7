package term

import "whet.example/whet/internal/base/redact"

// Clean is another name for redact.Clean.
var Clean = redact.Clean

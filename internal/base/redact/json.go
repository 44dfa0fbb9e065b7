package redact

import (
	"bytes"
	"encoding/json"
	"slices"
)

// codeKeys are the fields of whet's documents that name code. Later commands and other tools look those names up.
var codeKeys = []string{"function", "file", "package", "packages", "module"}

// JSON applies Text to every string value of an encoded document, and leaves the rest as it is spelled.
func JSON(document []byte) []byte {
	var out bytes.Buffer
	copied, key := 0, ""
	for end := 0; ; {
		start := bytes.IndexByte(document[end:], '"')
		if start < 0 {
			break
		}
		start += end
		end = endOfString(document, start)
		literal := document[start:end]
		if bytes.HasPrefix(document[end:], []byte(":")) {
			key = string(bytes.Trim(literal, `"`))
			continue
		}
		// One word alone is a kind, a status or a rule, even if someone's password is the same word.
		var text string
		if slices.Contains(codeKeys, key) || json.Unmarshal(literal, &text) != nil || isWord(text) {
			continue
		}
		if masked := Text(text); masked != text {
			out.Write(document[copied:start])
			encoder := json.NewEncoder(&out)
			encoder.SetEscapeHTML(false)
			_ = encoder.Encode(masked) // a string cannot fail
			out.Truncate(out.Len() - len("\n"))
			copied = end
		}
	}
	if copied == 0 {
		return document
	}
	return append(out.Bytes(), document[copied:]...)
}

// endOfString returns the offset after the string that opens at start.
func endOfString(document []byte, start int) int {
	for i := start + 1; i < len(document); i++ {
		switch document[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(document)
}

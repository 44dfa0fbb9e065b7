package wire

// The classes of a value. Each is a way in which callers commonly limit what they pass.
const (
	IsNil Classes = 1 << iota
	IsEmpty
	IsNegative
	IsZero
	IsAbove255
	IsAbove65535
	IsAbove32Bits
	IsFraction
	IsNotFinite
	IsLong
	HasUpper
	HasLower
	HasDigit
	HasSpace
	HasPunctuation
	HasControl
	HasNonASCII
	HasInvalidUTF8
	IsUnsorted
	HasRepeats
	// Each of the bits from OfType on stands for some of the types that an interface can hold.
	OfType
)

var classNames = []string{
	"nil", "an empty value", "a negative number", "zero", "a number above 255", "a number above 65,535", "a number beyond 32 bits",
	"a fraction", "an infinity or NaN", "more than 64 bytes or elements", "upper-case letters", "lower-case letters", "digits",
	"white space", "punctuation", "control characters", "text that is not ASCII", "invalid UTF-8", "an unsorted list", "repeated elements",
}

// First names the first class of a set.
func (c Classes) First() string {
	for i, name := range classNames {
		if c&(1<<i) != 0 {
			return name
		}
	}
	return "a value of another type"
}

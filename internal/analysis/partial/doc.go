// Package partial works out what code returns under an assumption about one of its inputs, the subject: that
// it is empty, has a certain dynamic type, is an ASCII character, or is text made of certain bytes. If the
// code then has no effect, cannot panic, ends, and returns something that is simple to write, a guard that
// tests the assumption can stand in front of it.
//
// # The model
//
// The code is run in SSA form, on values that may be unknown, and its calls are followed. A branch that
// cannot be decided is taken both ways. Each path has to return the same.
//
//   - An integer is a constant plus multiples of symbols. A symbol is a length or a number of turns, so it is
//     never negative. What the branches of a path say of them proves that an index is in range.
//   - A text is a list of pieces, each a constant or a part of the subject.
//   - A byte of the subject, and a number made from one, is a table with an entry for each ASCII character.
//   - A loop is unrolled if its course is known. Otherwise it is proved by induction: see loops.go.
//
// # The set of bytes
//
// For text, the assumption is found along the way. It starts as "every byte is ASCII". One byte, the probe,
// has to stay in the set. A path that fails, and that only other bytes can take, removes those bytes from the
// set. So does a call such as strings.ToLower, for the bytes that it would change. What was shown for a set also
// holds for a smaller one, so nothing has to be done again.
//
// # An example
//
//	func slug(s string) string {
//		var b strings.Builder
//		for _, r := range strings.ToLower(s) {
//			if r == ' ' {
//				r = '-'
//			}
//			b.WriteRune(r)
//		}
//		return b.String()
//	}
//
// With the probe 'a', ToLower removes the capitals and returns s. The first turn suggests that after k turns
// b holds s[:k]. The path for a space does not keep that up, so the space is removed. The other path does.
// The loop ends with k equal to len(s), so slug returns s if that is ASCII with no capital and no space.
//
// # Assumptions
//
// Those of package effects hold here too. Also, a length plus a small constant does not overflow, and the
// standard library treats ASCII as the release that built whet does. Code that another system or build tag
// could change is not evaluated.
package partial

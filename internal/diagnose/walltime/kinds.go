package walltime

import (
	"slices"
	"strings"

	"whet.example/whet/internal/formats/exectrace"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// A stack tells what a goroutine waits for by the starts of its functions' names.
var (
	poolFunctions = []string{
		"database/sql.(*DB).conn", "github.com/jackc/puddle", "github.com/redis/go-redis/v9/internal/pool.(*ConnPool).waitTurn",
	}
	queryFunctions = []string{"database/sql.", "github.com/jackc/", "go.mongodb.org/mongo-driver"}

	// innermost is for the other waits. The innermost frame that matches decides, and for it the first entry.
	innermost = []struct {
		kind     string
		prefixes []string
	}{
		{result.WallLock, []string{"sync.(*Mutex).", "sync.(*RWMutex).", "golang.org/x/sync/semaphore."}},
		// Until Go 1.26: http2ClientConn, http2clientStream, http2transportResponseBody. Since Go 1.27: net/http/internal/http2.
		{result.WallService, []string{
			"net/http.(*Transport).", "net/http.(*Client).", "net/http.(*persistConn).", "net/http.(*bodyEOFSignal).", "net/rpc.(*Client).",
			"net/http.(*http2ClientConn).", "net/http.http2transportResponseBody.",
			"net/http/internal/http2.(*ClientConn).", "net/http/internal/http2.transportResponseBody.",
			"golang.org/x/net/http2.(*ClientConn).", "golang.org/x/net/http2.transportResponseBody.",
			grpc + ".(*ClientConn).", grpc + ".(*clientStream).", grpcTransport + ".(*ClientStream).",
			grpcTransport + ".(*recvBufferReader).readClient", grpcTransport + ".(*recvBufferReader).readMessageHeaderClient",
		}},
		// Until Go 1.26: http2responseWriter, http2requestBody. Since Go 1.27: net/http/internal/http2.
		{result.WallClient, []string{
			"net/http.(*response).", "net/http.(*connReader).", "net/http.checkConnErrorWriter.",
			"net/http.(*http2responseWriter).", "net/http.(*http2requestBody).",
			"net/http/internal/http2.(*responseWriter).", "net/http/internal/http2.(*requestBody).",
			"golang.org/x/net/http2.(*responseWriter).", "golang.org/x/net/http2.(*requestBody).",
			grpc + ".(*serverStream).", grpcTransport + ".(*ServerStream).", grpcTransport + ".(*recvBufferReader).",
		}},
	}
)

const (
	grpc          = "google.golang.org/grpc"
	grpcTransport = grpc + "/internal/transport"
)

type kindKey struct {
	stack   *exectrace.Stack
	reason  string
	inQuery bool
}

// kindOf tells what a goroutine waits for, as it blocks or enters a system call.
func (a *analyzer) kindOf(e *exectrace.Event, inQuery bool) string {
	key := kindKey{e.Stack, e.Text, inQuery}
	if e.State == exectrace.Syscall {
		key.reason = inSyscall
	}
	if a.kinds[key] == "" {
		var frames []stack.Frame
		if e.Stack != nil {
			frames = e.Stack.Frames
		}
		a.kinds[key] = classify(frames, key.reason, inQuery)
	}
	return a.kinds[key]
}

// inSyscall stands for the reason of a system call, which has none.
const inSyscall = "syscall"

func classify(frames []stack.Frame, reason string, inQuery bool) string {
	switch {
	case strings.Contains(reason, "GC"):
		return result.WallGC
	case reason == "preempted":
		return result.WallCore
	case anyFrameIn(frames, poolFunctions):
		return result.WallPool
	case inQuery, anyFrameIn(calledByUser(frames), queryFunctions):
		return result.WallQuery
	}
	for i := range frames {
		for _, entry := range innermost {
			if anyFrameIn(frames[i:i+1], entry.prefixes) {
				return entry.kind
			}
		}
	}
	switch {
	case reason == "network", anyFrameIn(frames, []string{"net."}):
		return result.WallService
	case reason == inSyscall:
		return result.WallSyscall
	case reason == "sleep":
		return result.WallSleep
	}
	return result.WallChannel
}

// calledByUser leaves out the frames from a transaction's callback outwards, since what that does is no query.
func calledByUser(frames []stack.Frame) []stack.Frame {
	callback := slices.IndexFunc(frames, func(f stack.Frame) bool {
		return strings.HasSuffix(f.Function, ".beginFuncExec") || strings.HasSuffix(f.Function, ".WithTransaction")
	})
	if callback < 0 {
		return frames
	}
	return frames[:callback]
}

func anyFrameIn(frames []stack.Frame, prefixes []string) bool {
	return slices.ContainsFunc(frames, func(f stack.Frame) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(f.Function, prefix) })
	})
}

package harness

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"whet.example/whet/internal/proof/inside/system"
	"whet.example/whet/internal/proof/inside/wire"
)

// This file reads the reports of the race detector, which whet has told to write to the private folder.

// processID is taken before the guard gives every process the same one.
var processID = os.Getpid()

var raceLog struct {
	file  *os.File
	count int // of the reports when it was last read
}

// newRaces returns the races in the user's code that were reported since it was last called.
func newRaces() (races []wire.Race, unread bool) {
	count := raceCount()
	if count == raceLog.count {
		return nil, false
	}
	raceLog.count = count
	if raceLog.file == nil {
		file, err := system.OpenOwn(filepath.Join(setup.Private, wire.RaceLog+"."+strconv.Itoa(processID)), os.O_RDONLY)
		if err != nil {
			return nil, true
		}
		raceLog.file = file
	}
	text, err := io.ReadAll(raceLog.file)
	reports := strings.Split(string(text), "WARNING: DATA RACE\n")[1:]
	for _, report := range reports {
		if race, ok := parseRace(report); ok {
			races = append(races, race)
		}
	}
	return races, err != nil || len(reports) == 0
}

var raceFrame = regexp.MustCompile(`(?m)^  (\S.*)\(\)\n +(.+):(\d+)( \+0x\w+)?$`)

// parseRace reports false unless the user's code made both accesses. The harness has races of its own.
func parseRace(report string) (race wire.Race, ok bool) {
	stacks := strings.Split(report, "\n\n")
	if len(stacks) < len(race.Uses) {
		return race, false
	}
	for i := range race.Uses {
		use := &race.Uses[i]
		heading, _, _ := strings.Cut(stacks[i], "\n")
		use.Writes = strings.Contains(strings.ToLower(heading), "write")
		for _, frame := range raceFrame.FindAllStringSubmatch(stacks[i], -1) {
			path := packageOfFunction(frame[1])
			if strings.HasPrefix(path, insidePrefix) {
				break
			}
			if path == "main" || !isStandard(path) {
				use.Function, use.File = frame[1], frame[2]
				use.Line, _ = strconv.Atoi(frame[3]) // the pattern has matched digits
				break
			}
		}
		if use.Function == "" {
			return race, false
		}
		race.Started = race.Started || !strings.Contains(stacks[i], "\n  "+insidePrefix)
	}
	return race, true
}

// insidePrefix is how the import paths of the harness and its siblings begin.
var insidePrefix = strings.TrimSuffix(packageOfFunction(exitName), "harness")

func packageOfFunction(name string) string {
	name, _, _ = strings.Cut(name, "[")
	slash := strings.LastIndex(name, "/") + 1
	last, _, _ := strings.Cut(name[slash:], ".")
	return name[:slash] + last
}

package storetest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/pprof/profile"
)

// Parca starts one. The caller must close it.
func Parca() *Server {
	return start(func(s *Server, mux *http.ServeMux) {
		for _, path := range []string{"types", "query", "query_range", "labels", "labels/{name}/values"} {
			mux.HandleFunc("GET /api/profiles/"+path, func(w http.ResponseWriter, r *http.Request) {
				body, err := s.parcaAnswer(path, r)
				parcaReply(w, body, err)
			})
		}
		mux.HandleFunc("POST /api/profiles/writeraw", func(w http.ResponseWriter, r *http.Request) { parcaReply(w, object{}, s.parcaWrite(r)) })
	})
}

func (s *Server) parcaAnswer(path string, r *http.Request) (object, error) {
	rows, err := s.parcaRows(r, map[string]string{"query": "merge."}[path])
	switch {
	case err != nil:
		return nil, err
	case path == "types":
		return parcaTypes(rows), nil
	case path == "query":
		return parcaMerge(r, rows)
	case path == "query_range":
		return parcaRange(r, rows)
	case path == "labels":
		return object{"labelNames": distinct(rows, func(r row) []string { return slices.Collect(maps.Keys(r.labels)) })}, nil
	}
	return object{"labelValues": distinct(rows, func(one row) []string { return []string{one.labels[r.PathValue("name")]} })}, nil
}

var errNoData = errors.New("no data found for the query")

func parcaReply(w http.ResponseWriter, body object, err error) {
	switch {
	case errors.Is(err, errNoData):
		reply(w, http.StatusNotFound, object{"code": 5, "message": err.Error()})
	case err != nil:
		reply(w, http.StatusBadRequest, object{"code": 3, "message": err.Error()})
	default:
		reply(w, http.StatusOK, body)
	}
}

// parcaRows matches a pattern anywhere in a value, as Parca does.
func (s *Server) parcaRows(r *http.Request, prefix string) ([]row, error) {
	start, startErr := time.Parse(time.RFC3339, r.FormValue(prefix+"start"))
	end, err := time.Parse(time.RFC3339, r.FormValue(prefix+"end"))
	if err = errors.Join(startErr, err); err != nil {
		return nil, err
	}
	id, selector, _ := strings.Cut(r.FormValue(prefix+"query"), "{")
	if id == "" { // the listings leave out both ends
		start, end = start.Add(1), end.Add(-1)
	}
	return s.find(id, selector, "%s", start, end)
}

func parcaTypes(rows []row) object {
	types := []object{}
	for _, id := range distinct(rows, func(r row) []string { return []string{r.id} }) {
		p := strings.Split(id, ":")
		types = append(types, object{"name": p[0], "sampleType": p[1], "sampleUnit": p[2], "periodType": p[3], "periodUnit": p[4], "delta": len(p) == 6})
	}
	return object{"types": types}
}

func parcaMerge(r *http.Request, rows []row) (object, error) {
	if r.FormValue("mode") != "MODE_MERGE" || r.FormValue("report_type") != "REPORT_TYPE_PPROF" {
		return nil, errors.New("this server only merges into pprof")
	}
	p := merged(rows)
	if p == nil {
		p = &profile.Profile{SampleType: []*profile.ValueType{{Type: "cpu", Unit: "nanoseconds"}}}
	} else if p.SampleType[0].Type == "samples" {
		p.Scale(float64(p.Period))
		p.SampleType = []*profile.ValueType{p.PeriodType}
	}
	p.Period, p.DurationNanos, p.TimeNanos = 0, 0, -1<<62
	var b bytes.Buffer
	err := p.Write(&b)
	return object{"pprof": b.Bytes()}, err
}

// parcaRange sums differences by the step. Of snapshots it gives the step's first, and their count.
func parcaRange(r *http.Request, rows []row) (object, error) {
	step, err := time.ParseDuration(r.FormValue("step"))
	if err != nil {
		return nil, err
	} else if len(rows) == 0 {
		return nil, errNoData
	}
	type sample struct {
		Timestamp time.Time `json:"timestamp"`
		Value     int64     `json:"value,string"`
		Count     int       `json:"count"`
	}
	series, samples := map[string]object{}, map[string]*sample{}
	for _, one := range rows {
		labels, delta := maps.Clone(one.labels), strings.HasSuffix(one.id, ":delta")
		maps.DeleteFunc(labels, func(name, _ string) bool {
			return name == "__name__" || (delta && !slices.Contains(r.Form["sum_by"], name))
		})
		name, bucket := fmt.Sprint(labels), time.Unix(0, one.at.UnixNano()/int64(step)*int64(step))
		if series[name] == nil {
			series[name] = object{"labelset": object{"labels": listed(labels)}, "samples": []*sample{}}
		}
		key := name + bucket.String()
		if samples[key] == nil {
			samples[key] = &sample{Timestamp: one.at, Value: one.total()}
			series[name]["samples"] = append(series[name]["samples"].([]*sample), samples[key])
		} else if delta {
			samples[key].Value += one.total()
		}
		samples[key].Count++
		if delta {
			samples[key].Timestamp = bucket
		}
	}
	return object{"series": slices.Collect(maps.Values(series))}, nil
}

func (s *Server) parcaWrite(r *http.Request) error {
	var request struct {
		Series []struct {
			Labels  struct{ Labels []label }
			Samples []struct{ RawProfile []byte }
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return err
	}
	for _, series := range request.Series {
		if !slices.ContainsFunc(series.Labels.Labels, func(l label) bool { return l.Name == "__name__" }) {
			return errors.New("missing __name__ label")
		}
		for _, sample := range series.Samples {
			p, err := profile.ParseData(sample.RawProfile)
			if err != nil {
				return err
			}
			suffix := ""
			if p.DurationNanos != 0 {
				suffix = ":delta"
			}
			s.add(p, series.Labels.Labels, suffix)
		}
	}
	return nil
}

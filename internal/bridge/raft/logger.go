package raft

import (
	"fmt"

	"github.com/rs/zerolog"
)

// raftLogger lowers raft's running commentary by one level. What raft calls fatal becomes the Node's error.
type raftLogger struct{ log zerolog.Logger }

func (l raftLogger) Debug(v ...any)                   { l.log.Trace().Msg(fmt.Sprint(v...)) }
func (l raftLogger) Debugf(format string, v ...any)   { l.log.Trace().Msgf(format, v...) }
func (l raftLogger) Info(v ...any)                    { l.log.Debug().Msg(fmt.Sprint(v...)) }
func (l raftLogger) Infof(format string, v ...any)    { l.log.Debug().Msgf(format, v...) }
func (l raftLogger) Warning(v ...any)                 { l.log.Info().Msg(fmt.Sprint(v...)) }
func (l raftLogger) Warningf(format string, v ...any) { l.log.Info().Msgf(format, v...) }
func (l raftLogger) Error(v ...any)                   { l.log.Warn().Msg(fmt.Sprint(v...)) }
func (l raftLogger) Errorf(format string, v ...any)   { l.log.Warn().Msgf(format, v...) }
func (raftLogger) Fatal(v ...any)                     { panic(fmt.Sprint(v...)) }
func (raftLogger) Fatalf(format string, v ...any)     { panic(fmt.Sprintf(format, v...)) }
func (raftLogger) Panic(v ...any)                     { panic(fmt.Sprint(v...)) }
func (raftLogger) Panicf(format string, v ...any)     { panic(fmt.Sprintf(format, v...)) }

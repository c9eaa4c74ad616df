package core

import (
	"io"
	"log/slog"
	"path/filepath"

	"gopkg.in/natefinch/lumberjack.v2"

	"mcpproxy/core/datadir"
	"mcpproxy/core/redact"
)

// startLog sends slog to logs/core.log and to console, with secrets masked.
func startLog(dir datadir.Dir, console io.Writer, level slog.Leveler, redactor *redact.Redactor) io.Closer {
	file := &lumberjack.Logger{Filename: filepath.Join(dir.Logs(), "core.log"), MaxSize: 5, MaxBackups: 2}
	slog.SetDefault(slog.New(slog.NewTextHandler(maskedLog{redactor, file, console}, &slog.HandlerOptions{Level: level})))
	return file
}

type maskedLog struct {
	redactor      *redact.Redactor
	file, console io.Writer
}

// Write takes one whole line. A full disk must not silence the console, so each is written alone.
func (l maskedLog) Write(line []byte) (int, error) {
	masked, _ := l.redactor.Text(string(line))
	_, _ = io.WriteString(l.console, masked)
	_, err := io.WriteString(l.file, masked)
	return len(line), err
}

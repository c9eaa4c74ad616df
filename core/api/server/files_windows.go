package server

import "math"

func maxOpenFiles() int { return math.MaxInt32 }

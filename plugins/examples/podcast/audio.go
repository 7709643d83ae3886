package main

import "math"

const (
	// noiseFloor is about -50 dBFS. Anything quieter counts as silence.
	noiseFloor = 100
	// targetPeak is -1 dBFS.
	targetPeak = 29205
)

// Audio is mono 16-bit PCM, at Rate samples a second.
type Audio struct {
	Rate    int     `json:"rate"`
	Samples []int16 `json:"samples"`
}

func (a *Audio) seconds() float64 { return float64(len(a.Samples)) / float64(a.Rate) }

func level(sample int16) float64 { return math.Abs(float64(sample)) }

// trimSilence cuts both ends, and returns how many seconds it cut from the start.
func (a *Audio) trimSilence() float64 {
	start, end := 0, len(a.Samples)
	for start < end && level(a.Samples[start]) < noiseFloor {
		start++
	}
	for end > start && level(a.Samples[end-1]) < noiseFloor {
		end--
	}
	a.Samples = a.Samples[start:end]
	return float64(start) / float64(a.Rate)
}

// normalize brings the loudest sample to the target, and returns the gain in decibels.
func (a *Audio) normalize() float64 {
	peak := 1.0
	for _, s := range a.Samples {
		peak = max(peak, level(s))
	}
	gain := targetPeak / peak
	for i, s := range a.Samples {
		a.Samples[i] = int16(math.Round(float64(s) * gain))
	}
	return math.Round(200*math.Log10(gain)) / 10
}

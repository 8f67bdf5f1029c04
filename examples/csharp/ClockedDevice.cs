using System.Diagnostics;
using MicroEngine.Platform;

namespace Examples;

/// <summary>A stand-in for a sound card. It plays its queue in real time, to nowhere.</summary>
public sealed class ClockedDevice(AudioFormat format)
{
    private double _emptyAt;

    private static double Now => (double)Stopwatch.GetTimestamp() / Stopwatch.Frequency;

    public int QueuedFrames => (int)(Math.Max(0, _emptyAt - Now) * format.SampleRate);

    public void Write(ReadOnlySpan<float> samples) =>
        _emptyAt = Math.Max(_emptyAt, Now) + (double)samples.Length / format.Channels / format.SampleRate;
}

namespace MicroEngine.Platform;

/// <summary>What a sink plays: frames a second, and samples a frame.</summary>
public readonly record struct AudioFormat(int SampleRate, int Channels);

/// <summary>Which thread renders.</summary>
public enum AudioSinkSchedule { SinkThread, HostPump }

/// <summary>Overwrites the span with interleaved frames.</summary>
public delegate void AudioRender(Span<float> samples);

/// <summary>Plays what a mixer renders. Once Dispose has returned, render is not called.</summary>
public interface IAudioSink : IDisposable
{
    AudioFormat Format { get; }

    /// <summary>How far rendering runs ahead of the device: the queue's target plus its period.</summary>
    int LatencyFrames { get; }

    AudioSinkSchedule Schedule { get; }

    void Start(AudioRender render);

    /// <summary>Called by the host once a frame, after the simulation steps.</summary>
    void Pump();
}

// The ways in which people declare the contract. Each of these renders one block in Start.

namespace Shapes.Fields
{
    public struct AudioFormat { public long SampleRate; public byte Channels; }
    public enum AudioSinkSchedule : byte { HostPump = 7, SinkThread = 3 }
    public delegate void AudioRender(Span<float> interleaved);

    public interface IAudioSink : IDisposable
    {
        AudioFormat Format { get; }
        long LatencyFrames { get; }
        AudioSinkSchedule Schedule { get; }
        void Start(AudioRender render);
        void Pump() { }
    }

    public class Explicit : IAudioSink
    {
        public int LatencyFrames => -1;
        AudioFormat IAudioSink.Format => new() { SampleRate = 44_100, Channels = 2 };
        long IAudioSink.LatencyFrames => 100;
        AudioSinkSchedule IAudioSink.Schedule => AudioSinkSchedule.HostPump;
        void IAudioSink.Start(AudioRender render) => render(stackalloc float[4]);
        void IDisposable.Dispose() { }
    }

    public class Outer
    {
        private sealed class Nested : Explicit;

        public static IAudioSink Create(int unused = 0) => new Nested();
    }
}

namespace Shapes.Internal
{
    internal sealed record AudioFormat(uint SampleRate, ushort Channels);
    internal enum AudioSinkSchedule { SinkThread, HostPump }
    internal delegate void AudioRender(Span<float> samples);

    internal interface IHasFormat { AudioFormat Format { get; } }

    internal interface IAudioSink : IHasFormat, IDisposable
    {
        uint LatencyFrames { get; }
        AudioSinkSchedule Schedule { get; }
        void Start(AudioRender render);
        void Pump();
    }

    internal abstract class Base<T> : IAudioSink
    {
        AudioFormat IHasFormat.Format => new(44_100, 2);
        public uint LatencyFrames => 100;
        public AudioSinkSchedule Schedule => AudioSinkSchedule.HostPump;
        public Span<float> Scratch => new float[4];
        public void Start(AudioRender render) => render(Scratch);
        public void Pump() { }
        public void Dispose() { }
    }

    internal sealed class Derived : Base<int>
    {
        internal Derived() { }
    }
}

namespace Shapes
{
    public struct ValueSink() : IAudioSink
    {
        public readonly AudioFormat Format => new(44_100, 2);
        public readonly int LatencyFrames => 100;
        public readonly AudioSinkSchedule Schedule => AudioSinkSchedule.HostPump;
        public readonly void Start(AudioRender render) { render([]); render(new float[4]); }
        public readonly void Pump() { }
        public readonly void Dispose() { }
    }

    /// <summary>Shows what its constructor was given, by throwing it.</summary>
    public class Echo : Gallery.HostPump
    {
        public Echo(
            int blockFrames = 1, long big = 2, float gain = 0.5f, bool loud = false, string device = "none",
            DayOfWeek day = DayOfWeek.Monday, int? limit = null, short[] sizes = null, TimeSpan wait = default) =>
            throw new Exception($"{blockFrames}|{big}|{gain}|{loud}|{device}|{day}|{limit}|{sizes?.Sum(each => each)}|{wait}|");
    }

    public class Overloaded : Gallery.HostPump
    {
        public Overloaded(int device) => throw new Exception("by number");
        public Overloaded(string device) => throw new Exception("by name");
    }

    public class TakesAnArray
    {
        public AudioFormat Format => new(44_100, 2);
        public int LatencyFrames => 100;
        public AudioSinkSchedule Schedule => AudioSinkSchedule.HostPump;
        public void Start(Action<float[]> render) { }
        public void Pump() { }
        public void Dispose() { }
    }
}

/// <summary>In no namespace, and with no interface.</summary>
public class Structural
{
    public class Description { public int SampleRate { get; } = 44_100; public int Channels { get; } = 2; }

    public Description Format => new();
    public int LatencyFrames => 100;
    public AudioSinkSchedule Schedule => AudioSinkSchedule.HostPump;
    public void Start() { }
    public void Start(AudioRender render) => render(new float[4]);
    public int Pump() => 0;
    public void Dispose() { }
}

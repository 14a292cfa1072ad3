using System.IO.Compression;
using System.IO.MemoryMappedFiles;
using System.Runtime.InteropServices;
using Corpus;

namespace Owners;

/// <summary>Wraps a block, and can be found by its address, as the objects of many bindings can.</summary>
sealed class Image
{
    public const int Bytes = 40_000;

    static readonly Dictionary<nint, WeakReference> ByHandle = [];

    public readonly nint Pixels = Native.Filled(Bytes, 1);

    public Image() => ByHandle[Pixels] = new WeakReference(this);

    ~Image() => Marshal.FreeHGlobal(Pixels);
}

sealed class Block : SafeHandle
{
    public Block(int bytes) : base(0, true) => SetHandle(Native.Filled(bytes, 2));

    public override bool IsInvalid => handle == 0;

    protected override bool ReleaseHandle()
    {
        Marshal.FreeHGlobal(handle);
        return true;
    }
}

/// <summary><c>native</c>: memory outside the heap, with each kind of owner and with none.</summary>
static class Native
{
    const int Images = 500, Raw = 300, RawBytes = 30_000, Streams = 60, Dropped = 100;
    const int Lost = 1000, LostBytes = 12_000, Views = 20, MapBytes = 1 << 19, Mappings = 30;
    const int SlabBytes = 2 << 20, Stored = 200, StoredBytes = 25_000;

    static readonly List<Image> Gallery = [];
    static readonly List<nint> Frames = [];
    static readonly List<Block> Closed = [];
    static readonly List<DeflateStream> Open = [];
    static readonly List<MemoryMappedViewAccessor> Segments = [];
    static readonly List<nint> Arenas = [];
    static readonly byte[] Addresses = new byte[Stored * sizeof(long)];
    static nint Slab;

    public static nint Filled(int bytes, byte value)
    {
        nint block = Marshal.AllocHGlobal(bytes);
        Marshal.Copy(Enumerable.Repeat(value, bytes).ToArray(), 0, block, bytes);
        return block;
    }

    [Scenario("native")]
    public static object Run() => Planted.OnPassingThread(() =>
    {
        // These keep their handles, which then point to the frames.
        Closed.AddRange(Enumerable.Range(0, Raw).Select(_ => new Block(RawBytes)));
        Closed.ForEach(block => block.Dispose());
        for (int i = 0; i < Raw; i++)
            Frames.Add(Filled(RawBytes, 3));
        for (int i = 0; i < Images; i++)
            Gallery.Add(new Image());
        for (int i = 0; i < Streams; i++)
            Open.Add(Started(new DeflateStream(Stream.Null, CompressionLevel.Optimal)));
        for (int i = 0; i < Views; i++)
            Segments.Add(MemoryMappedFile.CreateNew(null, MapBytes).CreateViewAccessor());
        for (int i = 0; i < Mappings; i++)
            Arenas.Add(mmap(0, MapBytes, 3, 0x22, -1, 0));
        Arenas.ForEach(arena => Marshal.WriteByte(arena, 1));
        Slab = Filled(SlabBytes, 4);
        for (int i = 0; i < Stored; i++)
            BitConverter.TryWriteBytes(Addresses.AsSpan(i * sizeof(long)), (long)Filled(StoredBytes, 5));
        for (int i = 0; i < Lost; i++)
            Filled(LostBytes, (byte)'q');
        GC.Collect();
        GC.WaitForPendingFinalizers();
        for (int i = 0; i < Dropped; i++)
            Started(new GZipStream(Stream.Null, CompressionLevel.Optimal));
        return new
        {
            Gallery = new[] { Images, Image.Bytes },
            Frames = new[] { Raw, RawBytes },
            Segments = new[] { Views, MapBytes },
            Arenas = new[] { Mappings, MapBytes },
            Lost = new[] { Lost, LostBytes },
            Slab = new[] { 1, SlabBytes },
            Stored = new[] { Stored, StoredBytes },
            Streams,
            Dropped,
            Pixels = $"0x{Gallery[0].Pixels:x}",
        };
    });

    /// <summary>Only bare pointers, whose sizes nothing but the allocator knows.</summary>
    [Scenario("raw")]
    public static object RawOnly()
    {
        for (int i = 0; i < 10 * Raw; i++)
            Frames.Add(Filled(RawBytes, 3));
        GC.Collect();
        return new { Frames = new[] { Frames.Count, RawBytes } };
    }

    static T Started<T>(T stream) where T : Stream
    {
        stream.WriteByte(1);
        return stream;
    }

    [DllImport("libc")]
    static extern nint mmap(nint address, nint length, int protection, int flags, int file, nint offset);
}

using System.Runtime.InteropServices;

namespace ClrOracle;

/// <summary>A bit for each word of memory: far quicker than hashing every address.</summary>
sealed class AddressSet
{
    const int ChunkShift = 22, WordShift = 3, WordsInChunk = 1 << (ChunkShift - WordShift);

    readonly Dictionary<ulong, ulong[]> chunks = [];

    /// <summary>True if the address is new.</summary>
    public bool Add(ulong address)
    {
        var bits = CollectionsMarshal.GetValueRefOrAddDefault(chunks, address >> ChunkShift, out _)
            ??= new ulong[WordsInChunk / 64];
        int word = (int)((address >> WordShift) % WordsInChunk);
        ulong before = bits[word / 64];
        return (bits[word / 64] |= 1ul << (word % 64)) != before;
    }
}

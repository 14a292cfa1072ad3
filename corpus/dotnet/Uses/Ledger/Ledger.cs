namespace Ledger;

public sealed class Book<T>
{
    public List<T> Entries { get; } = new(); // Ledger.Book.Entries:creates*

    public void Close() => Entries.Clear(); // Ledger.Book.Entries:removes
}

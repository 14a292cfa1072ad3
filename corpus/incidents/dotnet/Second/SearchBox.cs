namespace Service.Suggestions;

// Leak: every query that anyone types goes into a trie for suggestions, which is never pruned.
// Fix: prune rare queries from SuggestionIndex._root, or limit its size.
[Scenario("search-box")]
sealed class SearchBox : Scenario
{
    public override void Configure(WebApplicationBuilder builder) =>
        builder.Services.AddSingleton<SuggestionIndex>();

    public override void Map(WebApplication app) =>
        app.MapGet("/search/{id}", (int id, SuggestionIndex index) =>
            index.Learn($"where is order {id * 7919:x} of my shop, please?"));

    public override Task Drive(Client client) => client.Get("/search", 4000);
}

sealed class TrieNode
{
    public Dictionary<char, TrieNode> Children { get; } = [];
    public int Hits { get; set; }
}

sealed class SuggestionIndex
{
    readonly TrieNode _root = new();

    public int Learn(string query)
    {
        lock (_root)
        {
            var node = _root;
            foreach (var letter in query)
            {
                if (!node.Children.TryGetValue(letter, out var child))
                    node.Children[letter] = child = new TrieNode();
                node = child;
            }
            return ++node.Hits;
        }
    }
}

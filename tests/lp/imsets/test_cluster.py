import networkx as nx

import naive
from laboratory import GRAPHS
from polybn import lp


def test_k_clusters_and_their_images():
    for cluster in lp.inequalities("k-cluster", 4):
        members, k = cluster.members, cluster.k
        m = {t: len(t & members) - k for t in naive.subsets("abcd") if len(t & members) > k}
        assert cluster.to("standard") == lp.Inequality(m, ">=", 0, space="standard")
        listed = lp.Inequality(str(cluster), variables=4)
        assert listed == cluster
        assert listed.to("characteristic") == cluster.to("characteristic")
        for graph in GRAPHS:
            spare = sum(len(members & set(graph.pred[v])) < k for v in members) - k
            assert cluster.slack(graph) == cluster.slack(lp.standard_imset(graph)) == spare >= 0
    assert str(lp.Cluster(["a", "b", "c"]).to("characteristic")) == "c(ab) + c(ac) + c(bc) - c(abc) ≤ 2"
    assert not lp.Cluster(range(3)).holds(lp.family_vector(nx.cycle_graph(3, nx.DiGraph)))
